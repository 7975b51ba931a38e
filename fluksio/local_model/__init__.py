"""The embedded model: fetched on first use, and run by llama.cpp's server on loopback."""
