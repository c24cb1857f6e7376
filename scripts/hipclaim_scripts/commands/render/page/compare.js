// Where two engines, targets or lanes differ.
