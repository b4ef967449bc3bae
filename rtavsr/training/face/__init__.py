"""Learning the face model, and tracking whole clips with it."""
