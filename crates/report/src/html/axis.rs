//! Maps values to pixels, with ticks at round values.

use std::ops::Range;

use grabli_history::DeviceTime;

use crate::words::{duration, grouped};

const MINUTE: f64 = 60.0;
const HOUR: f64 = 3600.0;
const DAY: f64 = 86_400.0;
const ROUND_TIMES: [f64; 14] = [
    15.0,
    30.0,
    MINUTE,
    2.0 * MINUTE,
    5.0 * MINUTE,
    10.0 * MINUTE,
    15.0 * MINUTE,
    30.0 * MINUTE,
    HOUR,
    2.0 * HOUR,
    3.0 * HOUR,
    6.0 * HOUR,
    12.0 * HOUR,
    DAY,
];

#[derive(Clone, Copy)]
pub(super) enum Unit {
    Count,
    Seconds,
    /// Seconds, written as the times in evidence are.
    Clock,
}

/// From zero to `top`.
pub(super) struct Axis {
    unit: Unit,
    top: f64,
    step: f64,
    pixels: Range<f64>,
}

pub(super) struct Tick {
    pub(super) at: f64,
    pub(super) label: String,
}

impl Axis {
    /// With at most `steps` steps.
    pub(super) fn new(unit: Unit, top: f64, steps: u32, pixels: Range<f64>) -> Self {
        let least = top / f64::from(steps);
        let step = match unit {
            Unit::Count => round_up(least.max(1.0)),
            _ if least <= 10.0 => round_up(least.max(0.001)),
            _ => {
                let round = ROUND_TIMES.into_iter().find(|step| *step >= least);
                round.unwrap_or_else(|| DAY * round_up(least / DAY))
            }
        };
        Self { unit, top: top.max(step), step, pixels }
    }

    /// Goes on to the next tick.
    pub(super) fn ending_on_a_tick(self) -> Self {
        Self { top: (self.top / self.step).ceil() * self.step, ..self }
    }

    /// To a tenth of a pixel, which keeps the page small.
    pub(super) fn place(&self, value: f64) -> f64 {
        let Range { start, end } = self.pixels;
        (10.0 * (start + (end - start) * (value / self.top).min(1.0))).round() / 10.0
    }

    pub(super) fn ticks(&self) -> Vec<Tick> {
        let values = (0..=(self.top / self.step + 1e-9) as u32).map(|it| f64::from(it) * self.step);
        values.map(|value| Tick { at: self.place(value), label: self.label(value) }).collect()
    }

    fn label(&self, value: f64) -> String {
        let units = [(DAY, " d"), (HOUR, " h"), (MINUTE, " min"), (1.0, " s"), (0.001, " ms")];
        let (size, name) = match self.unit {
            Unit::Clock if self.step < DAY => {
                let time = (DeviceTime::START + duration(value + 1e-6)).to_string();
                return time
                    .strip_suffix(".0")
                    .filter(|_| self.step >= 1.0)
                    .unwrap_or(&time)
                    .into();
            }
            Unit::Seconds | Unit::Clock if value > 0.0 => {
                units.into_iter().find(|(size, _)| self.step >= *size).unwrap_or(units[4])
            }
            _ => (1.0, ""),
        };
        grouped((value / size).round() as u64) + name
    }
}

/// To 1, 2 or 5 times a power of ten.
fn round_up(value: f64) -> f64 {
    let power = 10f64.powf(value.log10().floor());
    power * [1.0, 2.0, 5.0].into_iter().find(|it| it * power >= value).unwrap_or(10.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_fall_on_round_values() {
        let labels = |unit, top| {
            let ticks = Axis::new(unit, top, 4, 0.0..100.0).ending_on_a_tick().ticks();
            Vec::from_iter(ticks.into_iter().map(|tick| tick.label)).join(", ")
        };
        assert_eq!(labels(Unit::Count, 10_000.0), "0, 5,000, 10,000");
        assert_eq!(labels(Unit::Count, 0.0), "0, 1");
        assert_eq!(labels(Unit::Seconds, 0.0), "0, 1 ms");
        assert_eq!(labels(Unit::Seconds, 0.7), "0, 200 ms, 400 ms, 600 ms, 800 ms");
        assert_eq!(labels(Unit::Seconds, 1000.0), "0, 5 min, 10 min, 15 min, 20 min");
        assert_eq!(labels(Unit::Clock, 100.0), "00:00, 00:30, 01:00, 01:30, 02:00");
        assert_eq!(labels(Unit::Clock, 50.0 * DAY), "0, 20 d, 40 d, 60 d");
    }
}
