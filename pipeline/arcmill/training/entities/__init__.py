"""Where the entities that a network learns come from: files, and a teacher."""
