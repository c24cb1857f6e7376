// Only one target includes this.
