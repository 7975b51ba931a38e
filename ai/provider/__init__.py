"""The parts of `ai.client`.

Out: `request` builds it, `connections` and `transport` carry it. Back: `stream` reads the body,
`framing` finds its JSON chunks and `assembler` folds them into a message. `thinking` and `text_calls`
read what a model writes into its text, and `failures` explains the rest.
"""
