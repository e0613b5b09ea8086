"""The steps of loss scaling, for training in mixed precision. Neither makes the host wait for a device."""
