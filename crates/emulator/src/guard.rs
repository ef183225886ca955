//! Ends a run that would take for ever. Device time always moves, but it crawls while the CPU
//! computes, so progress means that the firmware sends a frame or idles.

use std::time::Duration;

use grabli_link::Halt;

pub(crate) struct Guard {
    limit: Duration,
    /// These two count from the last progress.
    wall_spent: Duration,
    device_time: Duration,
    idled_before: Duration,
}

impl Guard {
    pub(crate) fn new(limit: Duration) -> Self {
        let (wall_spent, device_time, idled_before) = Default::default();
        Self { limit, wall_spent, device_time, idled_before }
    }

    /// Takes what one stretch of emulation cost and covered. `idled` counts from power-on.
    pub(crate) fn watch(
        &mut self,
        wall: Duration,
        device_time: Duration,
        idled: Duration,
        sent_frame: bool,
    ) -> Option<Halt> {
        // The naps between interrupts that storm do not add up to that.
        if sent_frame || idled - self.idled_before >= self.limit {
            *self = Self { idled_before: idled, ..Self::new(self.limit) };
            return None;
        }
        self.wall_spent += wall;
        self.device_time += device_time;
        (self.wall_spent > self.limit).then(|| {
            Halt::Stuck(format!(
                "it sent no frame and hardly idled for {:.1?} of its time, which took {:?} to emulate",
                self.device_time, self.limit
            ))
        })
    }
}
