"""The site's own users: sign-in, the first run, invitations and password resets."""
