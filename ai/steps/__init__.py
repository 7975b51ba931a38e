"""The parts of the agent's loop, which `ai.agent` puts in order."""
