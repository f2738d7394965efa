"""One trigger, one answer: for robots over lines of text, and for PLCs over Modbus."""
