/* Runs an AVR program under libsimavr, as fast as commands come on standard input.
 *
 *   host FILE PART CLOCK_HZ SUPPLY_MV AREF_MV UART WIRE...
 *
 * A WIRE is an ADC input and a pin, such as 5:C5, with -1 or -0 for the one that it lacks. The host prints
 * "ready", or "refused" and the reason. The commands are:
 *
 *   wire MV...         the millivolts on each wire; negative is floating
 *   run MICROSECONDS   let that much time pass
 *   reset              press the reset button
 *   hang               stop an ATmega328P's timer 1, so that only the watchdog can revive the program
 *   take               print a line "uart HEX" with what the UART has sent since the last one
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <simavr/avr_adc.h>
#include <simavr/avr_extint.h>
#include <simavr/avr_ioport.h>
#include <simavr/avr_uart.h>
#include <simavr/sim_avr.h>
#include <simavr/sim_elf.h>
#include <simavr/sim_hex.h>

enum { FIXED_ARGUMENTS = 7, REWIRES_PER_S = 500, TIMSK1_ADDRESS = 0x6F };

static avr_t *avr;
static struct wire {
    int adc, bit, millivolts;
    char port;
    avr_irq_t *irq;
} *wires;
static int wire_count;
static char uart;
static FILE *sent;
static char *sent_hex;
static size_t sent_length;

#define REFUSE(format, ...) (printf("refused " format "\n", __VA_ARGS__), exit(EXIT_FAILURE))

static void on_uart_byte(avr_irq_t *irq, uint32_t byte, void *unused) { fprintf(sent, "%02x", byte & 0xFF); }

static void skip_sleep(avr_t *avr, avr_cycle_count_t cycles) {}

static avr_cycle_count_t wake(avr_t *avr, avr_cycle_count_t when, void *unused) { return 0; }

static void log_nothing(avr_t *avr, const int level, const char *format, va_list arguments) {}

/* An input with nothing on it is high if the program has switched its pull-up on, and else anything. */
static int floating_mv(const struct wire *wire) {
    avr_ioport_state_t state = {0};
    avr_ioctl(avr, AVR_IOCTL_IOPORT_GETSTATE(wire->port), &state);
    return state.port >> wire->bit & 1 ? avr->vcc : rand() % avr->vcc;
}

static void drive_inputs(void) {
    for (struct wire *wire = wires; wire < wires + wire_count; wire++) {
        int mv = wire->millivolts < 0 ? floating_mv(wire) : wire->millivolts;
        wire->irq->flags &= ~IRQ_FLAG_FILTERED; /* A reset clears PINx, so a level must be sent again. */
        avr_raise_irq(wire->irq, wire->adc < 0 ? mv > avr->vcc / 2 : mv);
    }
}

/* simavr would print the UART's text, and poll a low interrupt pin on every cycle. A reset may restore that. */
static void override_defaults(void) {
    uint32_t uart_flags = 0;
    for (char name = '0'; name <= '3'; name++) avr_ioctl(avr, AVR_IOCTL_UART_SET_FLAGS(name), &uart_flags);
    for (int number = 0; number < EXTINT_COUNT; number++) avr_extint_set_strict_lvl_trig(avr, number, 0);
}

static void run_until(avr_cycle_count_t end) {
    while (avr->cycle < end) {
        avr_cycle_count_t pause = avr->cycle + avr->frequency / REWIRES_PER_S;
        if (pause > end) pause = end;
        override_defaults();
        drive_inputs();
        avr_cycle_timer_register(avr, pause - avr->cycle, wake, NULL);
        while (avr->cycle < pause) {
            int state = avr_run(avr);
            if (state == cpu_Done || state == cpu_Crashed) exit(EXIT_FAILURE);
        }
    }
}

static void load_code(uint8_t *code, uint32_t size, uint32_t address) {
    if (address + size > avr->flashend + 1) REFUSE("the program does not fit the flash of an %s", avr->mmcu);
    avr_loadcode(avr, code, size, address);
    avr->codeend = avr->flashend;
}

/* Only code and EEPROM are taken: an ELF file may also ask simavr to write trace files. */
static void load(const char *path) {
    FILE *file = fopen(path, "rb");
    if (file && fgetc(file) == ':') {
        ihex_chunk_p chunks;
        int count = read_ihex_chunks(path, &chunks);
        if (count <= 0) REFUSE("%s holds no code", path);
        for (int i = 0; i < count; i++)
            if (chunks[i].baseaddr < AVR_SEGMENT_OFFSET_EEPROM)
                load_code(chunks[i].data, chunks[i].size, chunks[i].baseaddr);
        return;
    }
    elf_firmware_t elf = {0};
    if (elf_read_firmware(path, &elf) || !elf.flashsize) REFUSE("%s holds no code", path);
    if (elf.eesize) avr_load_firmware(avr, &(elf_firmware_t){.eeprom = elf.eeprom, .eesize = elf.eesize});
    load_code(elf.flash, elf.flashsize, elf.flashbase);
}

static void attach(struct wire *wire, const char *text) {
    sscanf(text, "%d:%c%d", &wire->adc, &wire->port, &wire->bit);
    wire->millivolts = -1;
    wire->irq = avr_io_getirq(avr, AVR_IOCTL_IOPORT_GETIRQ(wire->port), wire->bit);
    if (wire->port != '-' && !wire->irq) REFUSE("an %s has no port %c", avr->mmcu, wire->port);
    if (wire->adc >= 0 && !(wire->irq = avr_io_getirq(avr, AVR_IOCTL_ADC_GETIRQ, ADC_IRQ_ADC0 + wire->adc)))
        REFUSE("an %s has no ADC", avr->mmcu);
}

int main(int argc, char **argv) {
    if (argc < FIXED_ARGUMENTS) return EXIT_FAILURE;
    avr_global_logger_set(log_nothing);
    if (!(avr = avr_make_mcu_by_name(argv[2])))
        REFUSE("simavr has no part \"%s\". `simavr --list-cores` names them, such as atmega328p", argv[2]);
    avr_init(avr);
    load(argv[1]);
    avr->frequency = atoi(argv[3]);
    avr->vcc = avr->avcc = atoi(argv[4]);
    avr->aref = atoi(argv[5]);
    avr->sleep = skip_sleep;
    avr_irq_t *output = avr_io_getirq(avr, AVR_IOCTL_UART_GETIRQ(uart = argv[6][0]), UART_IRQ_OUTPUT);
    if (!output) REFUSE("an %s has no UART %c. Set uart", avr->mmcu, uart);
    avr_irq_register_notify(output, on_uart_byte, NULL);
    wires = calloc(wire_count = argc - FIXED_ARGUMENTS, sizeof *wires);
    for (int i = 0; i < wire_count; i++) attach(wires + i, argv[FIXED_ARGUMENTS + i]);
    sent = open_memstream(&sent_hex, &sent_length);
    puts("ready");
    fflush(stdout);

    char command[8];
    unsigned long long microseconds, now_us = 0;
    while (scanf("%7s", command) == 1) {
        if (!strcmp(command, "run") && scanf("%llu", &microseconds) == 1) {
            run_until((now_us += microseconds) * (avr->frequency / 1e6));
        } else if (!strcmp(command, "wire")) {
            for (int i = 0; i < wire_count; i++)
                if (scanf("%d", &wires[i].millivolts) != 1) return EXIT_FAILURE;
        } else if (!strcmp(command, "reset")) {
            avr_reset(avr);
        } else if (!strcmp(command, "hang")) {
            avr->data[TIMSK1_ADDRESS] = 0;
        } else if (!strcmp(command, "take")) {
            fflush(sent);
            printf("\nuart %.*s\n", (int)sent_length, sent_hex);
            fflush(stdout);
            rewind(sent);
        } else {
            return EXIT_FAILURE;
        }
    }
    return EXIT_SUCCESS;
}
