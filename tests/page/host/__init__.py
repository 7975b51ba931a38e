"""A site that makes life hard for the side panel."""
