//! The files that `check` writes. None from an earlier run may pass for this one's.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{self, Path, PathBuf};

use grabli_report::{Results, Terminal};
use grabli_scenario::ScenarioId;

use crate::Error;

pub(super) const PAGE: &str = "report.html";
pub(super) const CLEAN_RUN: &str = "clean-run";
/// Names the runs whose files are in the folder, so that nobody else's files are ever removed.
const INDEX: &str = ".grabli-runs";
/// As many as Linux follows.
const LINK_LIMIT: usize = 40;

pub(super) struct Outputs<'a> {
    pub folder: &'a Path,
    pub json: Option<&'a Path>,
    pub junit: Option<&'a Path>,
}

impl Outputs<'_> {
    pub(super) fn forget_earlier(&self, baseline: Option<&Path>) -> Result<(), Error> {
        let index = fs::read_to_string(self.folder.join(INDEX)).unwrap_or_default();
        let runs = index.lines().filter(|name| !name.contains('/'));
        let names = runs.flat_map(|name| [format!("{name}.pcap"), format!("{name}.log")]);
        let own = names.chain([PAGE.into()]).map(|name| self.folder.join(name));
        let baseline = baseline.and_then(plain_file);
        for file in own.chain(self.reports().map(Into::into)).filter_map(|it| plain_file(&it)) {
            match (Some(&file) != baseline.as_ref()).then(|| fs::remove_file(&file)) {
                Some(Err(error)) if error.kind() != ErrorKind::NotFound => {
                    return Err(unwritable(&file, &error));
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// A place that cannot be written is better found before the runs than after them.
    pub(super) fn prepare<'a>(
        &self,
        runs: impl Iterator<Item = &'a ScenarioId>,
    ) -> Result<(), Error> {
        if let Some(folder) = self.reports().find(|file| file.is_dir()) {
            return Err(Error::input(format!("{} is a folder, not a file", folder.display())));
        }
        let parents = self.reports().filter(|file| !file.exists()).filter_map(Path::parent);
        parents.chain([self.folder]).try_for_each(make_folder)?;
        let names: String = runs.map(|id| format!("{id}\n")).collect();
        let index = self.folder.join(INDEX);
        fs::write(&index, format!("{CLEAN_RUN}\n{names}"))
            .map_err(|error| unwritable(&index, &error))
    }

    /// It stands aside for a report that goes to standard output.
    pub(super) fn terminal(&self, again: String) -> Terminal {
        match self.reports().any(|file| file == Path::new("/dev/stdout")) {
            true => Terminal::writing_to(io::stderr(), again),
            false => Terminal::new(again),
        }
    }

    pub(super) fn write(&self, results: &Results) -> io::Result<()> {
        self.json.iter().try_for_each(|file| grabli_report::write_json(results, file))?;
        self.junit.iter().try_for_each(|file| grabli_report::write_junit(results, file))
    }

    fn reports(&self) -> impl Iterator<Item = &Path> {
        [self.json, self.junit].into_iter().flatten()
    }
}

/// Also fails if the folder is there, and takes no files.
pub(super) fn make_folder(folder: &Path) -> Result<(), Error> {
    let probe = fs::create_dir_all(folder).and_then(|()| tempfile::tempfile_in(folder.join(".")));
    probe.map(drop).map_err(|error| unwritable(&folder.join(""), &error))
}

pub(super) fn unwritable(path: &Path, error: &io::Error) -> Error {
    Error::input(format!("cannot write to {}: {error}", path.display()))
}

/// The file that `path` leads to, unless that is by an open descriptor such as `/dev/stdout`.
fn plain_file(path: &Path) -> Option<PathBuf> {
    let next = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
    let mut links = std::iter::successors(path::absolute(path).ok(), next).take(LINK_LIMIT);
    let is_descriptor = links.any(|link| {
        link.parent()
            .and_then(|it| it.canonicalize().ok())
            .is_some_and(|it| it.starts_with("/proc"))
    });
    path.canonicalize().ok().filter(|file| file.is_file() && !is_descriptor)
}
