# Builds the sketch for an Uno, with Debian's gcc-avr, avr-libc and arduino-core-avr.

ARDUINO ?= /usr/share/arduino/hardware/arduino/avr
CORE = $(ARDUINO)/cores/arduino
FLAGS = -mmcu=atmega328p -DF_CPU=16000000L -Os -w -ffunction-sections -fdata-sections \
	-I$(CORE) -I$(ARDUINO)/variants/standard
CXX_FLAGS = $(FLAGS) -std=gnu++11 -fno-exceptions -fno-threadsafe-statics
PARTS = wiring wiring_analog wiring_digital hooks main HardwareSerial HardwareSerial0 Print abi

build/pendant.elf: pendant.ino $(PARTS:%=build/%.o)
	avr-g++ $(CXX_FLAGS) -Wl,--gc-sections -o $@ -include Arduino.h -x c++ $< -x none $(filter %.o,$^)

build/%.o: $(CORE)/%.c | build
	avr-gcc $(FLAGS) -c -o $@ $<

build/%.o: $(CORE)/%.cpp | build
	avr-g++ $(CXX_FLAGS) -c -o $@ $<

build:
	mkdir build
