//! Every output of `grabli check`, from one stream of results.

mod baseline;
mod exit;
mod file;
mod html;
mod junit;
mod pcap;
mod results;
mod run;
mod terminal;
mod timeline;
mod words;

pub use baseline::{Baseline, Change, Comparison, Measure};
pub use exit::Exit;
pub use html::write_html;
pub use junit::write_junit;
pub use results::{
    ClockUsed, DeviceInfo, Results, ScenarioResult, Shard, Standing, Traffic, write_json,
};
pub use run::write_run;
pub use terminal::{Plan, Terminal, render};
pub use timeline::Timeline;
pub use words::plain;
