//! What speaks for a path or topic being one that carries readings.

use std::collections::BTreeSet;

use grabli_history::{Exchange, Field, Telemetry};

use super::names::{self, Role};

#[derive(Clone, PartialEq, Eq)]
pub(super) struct Signs {
    pub role: Role,
    /// Whether a field, or the channel, is named like something that a sensor measures.
    measures: bool,
    counts: bool,
    fields: BTreeSet<Field>,
}

impl Signs {
    pub(super) fn new(channel: &str, role: Role, sample: &Exchange, described: &Telemetry) -> Self {
        let readings = sample.telemetry().and_then(|it| described.readings(it).ok());
        let first = readings.into_iter().flatten().next().unwrap_or_default();
        let fields: BTreeSet<_> = first.0.into_keys().collect();
        let has = |is_named: fn(&str) -> bool| fields.iter().any(|it| is_named(&it.0));
        let measures = has(names::is_measurement) || names::is_measurement(channel);
        Self { role, measures, counts: role > Role::Chore && has(names::is_counter), fields }
    }

    pub(super) fn is_sure(&self) -> bool {
        self.role == Role::Readings || self.role == Role::Unknown && (self.measures || self.counts)
    }

    /// Whether this is so much likelier that `other` need not be counted.
    pub(super) fn beats(&self, other: &Self) -> bool {
        if self.role == Role::Readings {
            return !other.is_sure();
        }
        let outranks = self.role > other.role;
        let lacks_nothing = self.role >= other.role
            && self.measures >= other.measures
            && (self.counts >= other.counts || self.measures && outranks);
        // `state` and `status` are too alike for the name alone to decide.
        let by_name = outranks && (self.role == Role::Unknown || other.role == Role::Chore);
        lacks_nothing && (by_name || self.measures && !other.measures)
    }
}
