"""Models held in the objects and conventions of other packages."""
