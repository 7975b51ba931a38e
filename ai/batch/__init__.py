"""`manage.py ai_batch`: a file of prompts in, a file of answers out, each row a turn of its own."""
