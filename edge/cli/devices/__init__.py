"""The commands that listen to a device."""
