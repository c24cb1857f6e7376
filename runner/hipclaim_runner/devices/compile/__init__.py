"""From HIP source to a GPU's code, through a cache on disk. It needs no GPU or open device."""
