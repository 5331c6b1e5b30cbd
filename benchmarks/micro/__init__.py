"""Each kernel beside its fastest peer."""
