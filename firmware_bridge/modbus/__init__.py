"""A read-only Modbus master that never blocks."""
