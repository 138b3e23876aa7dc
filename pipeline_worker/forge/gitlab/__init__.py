"""GitLab, on python-gitlab, which blocks and so runs in threads."""
