"""Model families: each is its networks and the phases of one step."""
