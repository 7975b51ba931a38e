"""`ai_eval`: how well a model does a site's tasks, judged by what happens in a copy of the site."""
