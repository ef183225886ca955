//! Every output of `grabli check`, from one stream of results.

mod results;

pub use results::{ClockUsed, DeviceInfo, Results, ScenarioResult, Shard, Standing, Traffic};
