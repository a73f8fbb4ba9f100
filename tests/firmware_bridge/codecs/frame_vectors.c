/* Prints the C encoder's frames for the inputs of test_frames.py, one per line. */
#include <stdio.h>

#include "frame.h"

static uint8_t out[64];

static void print(size_t length) {
    for (size_t i = 0; i < length; i++) printf("%02x", out[i]);
    puts("");
}

int main(void) {
    static const frame_channel channels[] = {{"left", 1, 0}, {"ax", 0.5f, -2}};
    frame_encoder encoder = {.channels = channels, .channel_count = 2};
    print(frame_hello(&encoder, out, sizeof out));
    print(frame_sample(&encoder, 1000, (int16_t[]){512, -6}, out, sizeof out));
    print(frame_sample(&encoder, 1010, (int16_t[]){0xC0, 0xDB}, out, sizeof out));
    print(frame_sample(&encoder, 1020, (int16_t[]){FRAME_MISSING, INT16_MAX}, out, sizeof out));

    out[10] = 0x55;
    return frame_sample(&encoder, 0, (int16_t[]){0, 0}, out, 10) != 0 || out[10] != 0x55;
}
