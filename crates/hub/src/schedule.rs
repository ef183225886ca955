use chrono::DateTime;
use croner::Cron;

use crate::{Refusal, Time};

const LENGTH_LIMIT: usize = 256;

/// The first time after `after` that the expression names, in UTC.
pub(crate) fn next(cron: &str, after: Time) -> Result<Option<Time>, Refusal> {
    if cron.len() > LENGTH_LIMIT {
        return Err(Refusal::TooLarge { what: "`cron`", size: cron.len(), limit: LENGTH_LIMIT });
    }
    let parsed: Cron = cron
        .parse()
        .map_err(|error| Refusal::Invalid(format!("bad cron expression `{cron}`: {error}")))?;
    let second = DateTime::from_timestamp(after.0.div_euclid(1_000), 0);
    let found = second.and_then(|second| parsed.find_next_occurrence(&second, false).ok());
    Ok(found.map(|time| Time(time.timestamp_millis())))
}
