# Builds foot.hex and valve.hex for a 16 MHz ATmega328P, with Debian's gcc-avr and avr-libc.

BUILD ?= build
# The accelerometer's supply voltage divided by its volts per g. It is 10 for an ADXL335, 17 for an ADXL325.
ACCELEROMETER_SPAN_G ?= 10
# A6 is on a Nano. On an Uno, 0 or 1 gives up a foot's input.
BATTERY_INPUT ?= 6
BAUD ?= 115200

AVR_FLAGS = -mmcu=atmega328p -DF_CPU=16000000UL -DACCELEROMETER_SPAN_G=$(ACCELEROMETER_SPAN_G) \
	-DBATTERY_INPUT=$(BATTERY_INPUT) -DBAUD=$(BAUD) -std=gnu99 -Os -Wall -Wextra -Werror

# They take a second to build, and an old one may have been built for another accelerometer.
.PHONY: all foot valve
all: foot valve

foot valve:
	mkdir -p "$(BUILD)"
	avr-gcc $(AVR_FLAGS) -o "$(BUILD)/$@.elf" $@.c node.c frame.c
	avr-objcopy -O ihex -j .text -j .data "$(BUILD)/$@.elf" "$(BUILD)/$@.hex"
	avr-size "$(BUILD)/$@.elf"
