#include "node.h"

#include <avr/interrupt.h>
#include <avr/io.h>
#include <avr/sleep.h>
#include <avr/wdt.h>

#define BAUD_DIVISOR ((F_CPU + 4UL * BAUD) / (8UL * BAUD))
#define TRUE_BAUD (F_CPU / 8 / BAUD_DIVISOR)
#if TRUE_BAUD * 1000 > BAUD * 1022UL || TRUE_BAUD * 1000 < BAUD * 978UL
#error "The clock cannot give this baud rate. Use 57600, 115200 or 250000."
#endif
#define TIMER_COUNTS_PER_MS (F_CPU / 64 / 1000)

/* 256 bytes, so that its 8-bit positions wrap by themselves. */
static volatile uint8_t outbox[256];
static volatile uint8_t outbox_head, outbox_tail;
static volatile uint8_t periods_elapsed;

/* After a watchdog reset the watchdog stays on, at 16 ms. This runs before main. */
static void __attribute__((naked, used, section(".init3"))) stop_watchdog(void) {
    MCUSR = 0;
    wdt_disable();
}

ISR(TIMER1_COMPA_vect) { periods_elapsed++; }

ISR(USART_UDRE_vect) {
    if (outbox_tail == outbox_head)
        UCSR0B &= ~_BV(UDRIE0);
    else
        UDR0 = outbox[outbox_tail++];
}

/* Drops a frame that does not fit. The host sees the gap in the sequence numbers. */
static void send(const uint8_t *frame, size_t length) {
    if (length > (uint8_t)(outbox_tail - outbox_head - 1)) return;
    for (size_t i = 0; i < length; i++) {
        outbox[outbox_head] = frame[i];
        outbox_head++;
    }
    UCSR0B |= _BV(UDRIE0);
}

int16_t node_read_adc(uint8_t input) {
    ADMUX = _BV(REFS0) | input;
    ADCSRA |= _BV(ADSC);
    loop_until_bit_is_clear(ADCSRA, ADSC);
    return ADC;
}

static void start_peripherals(uint8_t period_ms) {
    UCSR0A = _BV(U2X0);
    UBRR0 = BAUD_DIVISOR - 1;
    UCSR0C = _BV(UCSZ01) | _BV(UCSZ00);
    UCSR0B = _BV(TXEN0);
    ADCSRA = _BV(ADEN) | _BV(ADPS2) | _BV(ADPS1) | _BV(ADPS0);
    TCCR1A = 0;
    TCCR1B = _BV(WGM12) | _BV(CS11) | _BV(CS10);
    OCR1A = TIMER_COUNTS_PER_MS * period_ms - 1;
    TIMSK1 = _BV(OCIE1A);
    wdt_enable(WDTO_500MS);
    sleep_enable();
}

static uint8_t wait_for_period(void) {
    cli();
    while (!periods_elapsed) {
        sei(); /* It takes effect one instruction late, so no interrupt slips in before the sleep. */
        sleep_cpu();
        cli();
    }
    uint8_t periods = periods_elapsed;
    periods_elapsed = 0;
    sei();
    return periods;
}

void node_run(const frame_channel *channels, uint8_t channel_count, uint8_t period_ms,
              void (*measure)(int16_t *raws)) {
    frame_encoder encoder = {.channels = channels, .channel_count = channel_count};
    uint8_t frame[192];
    int16_t raws[NODE_MAX_CHANNELS];
    uint32_t device_ms = 0;
    uint32_t hello_ms = device_ms - FRAME_HELLO_INTERVAL_MS;

    start_peripherals(period_ms);
    for (;;) {
        device_ms += (uint16_t)wait_for_period() * period_ms;
        measure(raws);
        if (device_ms - hello_ms >= FRAME_HELLO_INTERVAL_MS) {
            hello_ms = device_ms;
            send(frame, frame_hello(&encoder, frame, sizeof frame));
        }
        send(frame, frame_sample(&encoder, device_ms, raws, frame, sizeof frame));
        wdt_reset();
    }
}
