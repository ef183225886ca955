use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use grabli_scenario::ScenarioId;

use crate::file::{self, Access};
use crate::{Comparison, Results, Timeline, render};

pub fn write_html(
    results: &Results,
    _timelines: &BTreeMap<ScenarioId, Timeline>,
    _comparison: Option<&Comparison>,
    path: &Path,
) -> io::Result<()> {
    let text: String = results.scenarios.iter().map(|it| render(it, "")).collect();
    let text = text.replace('&', "&amp;").replace('<', "&lt;");
    file::write(path, Access::Usual, |out| write!(out, "<meta charset=utf-8><pre>{text}</pre>"))
}
