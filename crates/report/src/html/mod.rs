//! One page that needs no network and no script.

mod axis;
mod chart;

use std::collections::BTreeMap;
use std::path::Path;
use std::{fmt, io};

use askama::Template;
use askama::filters::{Escaper, Html};
use chart::Charts;
use grabli_scenario::{ScenarioId, Suite};

use crate::baseline::figures;
use crate::file::{self, Access};
use crate::words::{plain, span};
use crate::{Comparison, Exit, Results, ScenarioResult, Timeline};

#[derive(Template)]
#[template(path = "page.html")]
struct Page<'a> {
    results: &'a Results,
    comparison: Option<&'a Comparison>,
    exit: Exit,
    /// A name and a value each.
    about: Vec<(String, String)>,
    suites: BTreeMap<Suite, Vec<&'a ScenarioResult>>,
    /// The most urgent first.
    sections: Vec<Section<'a>>,
}

struct Section<'a> {
    result: &'a ScenarioResult,
    charts: Option<Charts>,
    is_open: bool,
}

/// `askama.toml` sends every value in the templates through this.
#[derive(Clone, Copy)]
struct PlainHtml;

impl Escaper for PlainHtml {
    fn write_escaped_str<W: fmt::Write>(&self, out: W, text: &str) -> fmt::Result {
        Html.write_escaped_str(out, &plain(text))
    }
}

pub fn write_html(
    results: &Results,
    timelines: &BTreeMap<ScenarioId, Timeline>,
    comparison: Option<&Comparison>,
    path: &Path,
) -> io::Result<()> {
    let mut suites = BTreeMap::<_, Vec<_>>::new();
    let mut sections: Vec<Section<'_>> = Vec::new();
    for result in &results.scenarios {
        suites.entry(result.suite).or_default().push(result);
        let is_open = result.blocks() && !sections.iter().any(|it| it.result.says_the_same(result));
        let charts = timelines.get(&result.id).map(Charts::of);
        sections.push(Section { result, charts, is_open });
    }
    sections.sort_by_key(|section| section.result.label());
    let (exit, about) = (Exit::of(results), about(results));
    let page = Page { results, comparison, exit, about, suites, sections };
    file::write(path, Access::Usual, |out| page.write_into(out))
}

fn about(results: &Results) -> Vec<(String, String)> {
    let mut rows =
        vec![("clock".into(), results.clock_in_words()), ("seed".into(), results.seed.to_string())];
    rows.extend(results.shard.map(|it| ("shard".into(), format!("{}/{}", it.index, it.of))));
    for (measure, value) in figures(results) {
        rows.extend(value.map(|value| (measure.to_string(), measure.show(value))));
    }
    rows.extend(results.device.image_sha256.clone().map(|hash| ("SHA-256".into(), hash)));
    rows.push(("servers".into(), results.servers.join(", ")));
    rows.push(("grabli".into(), results.grabli.clone()));
    rows.retain(|(_, value)| !value.is_empty());
    rows
}

/// The judge's facts, and the times that were measured.
fn facts(result: &ScenarioResult) -> Vec<String> {
    let (device, wall) = (span(result.device_seconds), span(result.wall_seconds));
    let recovery = result.recovery_seconds.map(|it| format!("recovery took {}", span(it)));
    let times = result.has_run().then(|| format!("{device} of device time, run in {wall}"));
    result.facts.iter().cloned().chain(recovery).chain(times).collect()
}
