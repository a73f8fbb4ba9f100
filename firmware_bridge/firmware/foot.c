/* The foot node: two force sensors, an analogue accelerometer, a battery and two buttons, at 100 Hz. */
#include <avr/io.h>

#include "node.h"

enum { LEFT, RIGHT, AX, AY, AZ, BATTERY, HELP, CANCEL, CHANNEL_COUNT }; /* Up to AZ, the ADC inputs too. */
enum { ACCELEROMETER_SUPPLY = 5 };
enum { HELP_PIN = PD2, CANCEL_PIN = PD3, BUTTONS_FITTED_PIN = PD4, BATTERY_FITTED_PIN = PD5 };

/* A resistor across each force sensor lifts an unloaded foot to about 44. A broken wire reads 0. */
#define LOWEST_FORCE 10
/* 2.7 V to 3.9 V. With nothing connected, the pull-up takes the input to 1023. */
#define LOWEST_SUPPLY 550
#define HIGHEST_SUPPLY 800
/* A spike on a long wire is shorter than this. */
#define PRESS_SAMPLES 3
#define BATTERY_SMOOTHING 32

/* One lithium-ion cell. Far below the first point, its wire is broken. */
static const struct {
    int16_t millivolts, percent;
} discharge[] = {{3400, 0}, {3700, 20}, {3800, 50}, {4100, 100}};
#define DISCHARGE_POINTS (sizeof discharge / sizeof *discharge)
#define LOWEST_BATTERY_MV 2500

static const frame_channel channels[CHANNEL_COUNT] = {
    {"left", 1, 0}, {"right", 1, 0}, {"ax", 0.002f, 0}, {"ay", 0.002f, 0}, {"az", 0.002f, 0},
    {"battery", 1, 0}, {"help", 1, 0}, {"cancel", 1, 0},
};

static int16_t force(uint8_t input) {
    if (input == BATTERY_INPUT) return FRAME_MISSING;
    int16_t counts = node_read_adc(input);
    return counts < LOWEST_FORCE ? FRAME_MISSING : counts;
}

/* The output is a share of the sensor's own supply, so a sagging USB supply cancels out. */
static int16_t acceleration(uint8_t input, int16_t supply) {
    if (supply < LOWEST_SUPPLY || supply > HIGHEST_SUPPLY) return FRAME_MISSING;
    int32_t raw = (2L * node_read_adc(input) - supply) * (250L * ACCELEROMETER_SPAN_G) / supply;
    return raw < -INT16_MAX || raw > INT16_MAX ? FRAME_MISSING : (int16_t)raw;
}

static int16_t battery(void) {
    static int32_t sum_mv;
    int16_t mv = node_read_adc(BATTERY_INPUT) * 5000L / 1023;
    if (bit_is_set(PIND, BATTERY_FITTED_PIN) || mv < LOWEST_BATTERY_MV) {
        sum_mv = 0;
        return FRAME_MISSING;
    }
    sum_mv += sum_mv ? mv - sum_mv / BATTERY_SMOOTHING : (int32_t)mv * BATTERY_SMOOTHING;
    mv = sum_mv / BATTERY_SMOOTHING;
    if (mv <= discharge[0].millivolts) return 0;
    for (uint8_t i = 1; i < DISCHARGE_POINTS; i++) {
        int16_t low_mv = discharge[i - 1].millivolts, low = discharge[i - 1].percent;
        if (mv < discharge[i].millivolts)
            return low + (mv - low_mv) * (discharge[i].percent - low) / (discharge[i].millivolts - low_mv);
    }
    return 100;
}

/* A press always counts. Without one, only the second pin tells a released button from an unplugged one. */
static int16_t button(uint8_t pin, uint8_t *samples_down) {
    if (bit_is_set(PIND, pin))
        *samples_down = 0;
    else if (*samples_down < PRESS_SAMPLES)
        ++*samples_down;
    if (*samples_down == PRESS_SAMPLES) return 1;
    return bit_is_set(PIND, BUTTONS_FITTED_PIN) ? FRAME_MISSING : 0;
}

static void measure(int16_t *raws) {
    static uint8_t help_down, cancel_down;
    int16_t supply = node_read_adc(ACCELEROMETER_SUPPLY);
    for (uint8_t input = LEFT; input <= RIGHT; input++) raws[input] = force(input);
    for (uint8_t input = AX; input <= AZ; input++) raws[input] = acceleration(input, supply);
    raws[BATTERY] = battery();
    raws[HELP] = button(HELP_PIN, &help_down);
    raws[CANCEL] = button(CANCEL_PIN, &cancel_down);
}

int main(void) {
    PORTC = _BV(ACCELEROMETER_SUPPLY);
    PORTD = _BV(HELP_PIN) | _BV(CANCEL_PIN) | _BV(BUTTONS_FITTED_PIN) | _BV(BATTERY_FITTED_PIN);
    node_run(channels, CHANNEL_COUNT, 10, measure);
}
