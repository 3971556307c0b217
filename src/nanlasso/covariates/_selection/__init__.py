"""How `Auto` chooses a model."""
