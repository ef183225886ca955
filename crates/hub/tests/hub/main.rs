mod api;
mod bench;
mod mixes;
mod schedules;
