/* Runs an ATmega328P program under libsimavr, as fast as commands come on standard input:
 *
 *   wire MV0 .. MV6 GROUNDED   millivolts on A0 to A6 (negative: floating), and a mask of grounded D pins
 *   run MICROSECONDS           let that much time pass
 *   reset                      press the reset button
 *   hang                       stop the program's timer, so that only the watchdog can revive it
 *   take                       print a line "uart HEX" with what the UART has sent since the last one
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

enum { CYCLES_PER_US = 16, SUPPLY_MV = 5000, ADC_INPUTS = 7, REWIRE_CYCLES = 2000 * CYCLES_PER_US };
enum { PORTC_ADDRESS = 0x28, PORTD_ADDRESS = 0x2B, TIMSK1_ADDRESS = 0x6F };

static avr_t *avr;
static int millivolts[ADC_INPUTS];
static unsigned grounded;
static FILE *sent;
static char *sent_hex;
static size_t sent_length;

static void on_uart_byte(avr_irq_t *irq, uint32_t byte, void *unused) { fprintf(sent, "%02x", byte & 0xFF); }

static void skip_sleep(avr_t *avr, avr_cycle_count_t cycles) {}

static avr_cycle_count_t wake(avr_t *avr, avr_cycle_count_t when, void *unused) { return 0; }

static void log_errors(avr_t *avr, const int level, const char *format, va_list arguments) {
    if (level == LOG_ERROR) vfprintf(stderr, format, arguments);
}

/* An input with nothing on it is high if the program has switched its pull-up on, and else anything. */
static int floating_mv(int port_address, int pin) {
    return avr->data[port_address] >> pin & 1 ? SUPPLY_MV : rand() % SUPPLY_MV;
}

static void drive_inputs(void) {
    for (int pin = 0; pin < ADC_INPUTS; pin++) {
        int mv = millivolts[pin] < 0 ? floating_mv(PORTC_ADDRESS, pin) : millivolts[pin];
        avr_raise_irq(avr_io_getirq(avr, AVR_IOCTL_ADC_GETIRQ, ADC_IRQ_ADC0 + pin), mv);
    }
    for (int pin = 2; pin < 8; pin++) {
        avr_irq_t *irq = avr_io_getirq(avr, AVR_IOCTL_IOPORT_GETIRQ('D'), pin);
        irq->flags &= ~IRQ_FLAG_FILTERED; /* A reset clears PIND, so an unchanged level must be sent again. */
        avr_raise_irq(irq, !(grounded >> pin & 1) && floating_mv(PORTD_ADDRESS, pin) > SUPPLY_MV / 2);
    }
}

/* simavr would print the UART's text, and poll a low D2 or D3 on every cycle. A reset may restore that. */
static void override_defaults(void) {
    uint32_t uart_flags = 0;
    avr_ioctl(avr, AVR_IOCTL_UART_SET_FLAGS('0'), &uart_flags);
    avr_extint_set_strict_lvl_trig(avr, 0, 0);
    avr_extint_set_strict_lvl_trig(avr, 1, 0);
}

static void run_until(avr_cycle_count_t end) {
    while (avr->cycle < end) {
        avr_cycle_count_t pause = avr->cycle + REWIRE_CYCLES < end ? avr->cycle + REWIRE_CYCLES : end;
        override_defaults();
        drive_inputs();
        avr_cycle_timer_register(avr, pause - avr->cycle, wake, NULL);
        while (avr->cycle < pause) {
            int state = avr_run(avr);
            if (state == cpu_Done || state == cpu_Crashed) exit(EXIT_FAILURE);
        }
    }
}

int main(int argc, char **argv) {
    elf_firmware_t firmware = {0};
    avr_global_logger_set(log_errors);
    if (argc != 2 || elf_read_firmware(argv[1], &firmware)) return EXIT_FAILURE;
    avr = avr_make_mcu_by_name("atmega328p");
    avr_init(avr);
    avr_load_firmware(avr, &firmware);
    avr->frequency = CYCLES_PER_US * 1000000;
    avr->vcc = avr->avcc = avr->aref = SUPPLY_MV;
    avr->sleep = skip_sleep;
    avr_irq_register_notify(avr_io_getirq(avr, AVR_IOCTL_UART_GETIRQ('0'), UART_IRQ_OUTPUT), on_uart_byte, NULL);
    sent = open_memstream(&sent_hex, &sent_length);

    char line[128];
    unsigned long long microseconds;
    avr_cycle_count_t end = 0;
    int *mv = millivolts;
    while (fgets(line, sizeof line, stdin)) {
        if (sscanf(line, "run %llu", &microseconds) == 1) {
            run_until(end += microseconds * CYCLES_PER_US);
        } else if (!strcmp(line, "reset\n")) {
            avr_reset(avr);
        } else if (!strcmp(line, "hang\n")) {
            avr->data[TIMSK1_ADDRESS] = 0;
        } else if (!strcmp(line, "take\n")) {
            fflush(sent);
            printf("uart %.*s\n", (int)sent_length, sent_hex);
            fflush(stdout);
            rewind(sent);
        } else if (sscanf(line, "wire %d %d %d %d %d %d %d %u", mv, mv + 1, mv + 2, mv + 3, mv + 4, mv + 5,
                          mv + 6, &grounded) != ADC_INPUTS + 1) {
            return EXIT_FAILURE;
        }
    }
    return EXIT_SUCCESS;
}
