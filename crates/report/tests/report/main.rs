mod bench;
mod files;
mod gate;
mod page;
mod run;
mod terminal;
