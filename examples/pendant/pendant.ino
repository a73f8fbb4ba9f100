// A pendant for an Arduino Uno or Nano: an ADXL335 on A0 to A2, and a help button from pin 2 to ground.
// It prints a line 50 times a second: milliseconds, the three axes in g, and the button.
#include <avr/sleep.h>

const int X = A0, Y = A1, Z = A2, BUTTON = 2;
const unsigned long PERIOD_MS = 20;
unsigned long due_ms;

float g(int input) { return (analogRead(input) * (5000.0 / 1023) - 1650) / 330; }

void setup() {
  pinMode(BUTTON, INPUT_PULLUP);
  Serial.begin(115200);
  Serial.println("ms,ax,ay,az,help");
}

void loop() {
  while ((long)(millis() - due_ms) < 0) sleep_mode();  // The timer wakes it every millisecond.
  due_ms += PERIOD_MS;

  unsigned long now_ms = millis();
  float readings[] = {g(X), g(Y), g(Z)};
  Serial.print(now_ms);
  for (float reading : readings) {
    Serial.print(',');
    Serial.print(reading);
  }
  Serial.println(digitalRead(BUTTON) == LOW ? ",1" : ",0");
}
