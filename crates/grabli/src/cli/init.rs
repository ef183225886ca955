//! `grabli init`: a CA, a clean run, and a profile.

use std::fs;
use std::io::Write;
use std::path::{Component, Path, PathBuf};

use clap::Args;
use grabli_judge::Redactor;
use grabli_report::{Exit, plain};
use grabli_scenario::{InputError, Profile};

use super::outputs::{make_folder, unwritable};
use super::print;
use super::target::{PROFILE, Target};
use crate::schema::Document;
use crate::starter::{self, SCHEMA};
use crate::{Error, Pool, authority, inferred, secrets};

#[derive(Args)]
#[command(mut_arg("profile", |profile| profile.help("The file to write [default: ./grabli.yaml]")))]
pub(super) struct Arguments {
    /// Write the profile though it is there. Its settings stay, but for a device that is named here
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    target: Target,
}

pub(super) fn run(Arguments { force, target }: &Arguments) -> Result<u8, Error> {
    let file = target.file.path().unwrap_or(Path::new(PROFILE));
    let folder = file.parent().unwrap_or(Path::new(""));
    let earlier = match file.exists() {
        true if *force => Profile::read(file)?,
        true => {
            let error = InputError::new(format!("{} is there already", file.display()));
            return Err(error
                .help("--force keeps its settings, and writes the suggestions anew")
                .into());
        }
        false => Profile { folder: folder.into(), ..Profile::default() },
    };
    let profile = target.apply(earlier.clone())?;
    make_folder(folder)?;
    if let Some(ca) = authority::create(&profile)? {
        let ca = plain(&ca.to_string_lossy());
        print(&format!(
            "Made the project's CA. A device that checks certificates must trust {ca}.\n"
        ))?;
    }
    let session = target.session(profile)?;

    let (lab, terminal) = super::open_lab_with_progress()?;
    let session = session.working_in(lab.0.folder());
    let watched = super::watch(&session, &mut Pool::new(&lab.0, 1)?, &terminal)?;
    let Ok(habits) = &watched.habits else {
        eprintln!("{} was not written.", file.display());
        return Ok(Exit::NoVerdict.code());
    };

    let redactor = Redactor::new(&watched.history);
    let holds_secret = secrets::mask(&target.program, &redactor) != target.program;
    let mut device = if holds_secret { &earlier } else { &session.profile }.device.clone();
    if device.dir != earlier.device.dir {
        device.dir =
            device.dir.map(|dir| seen_from(folder, dir)).filter(|dir| dir != Path::new(""));
    }
    if device.firmware != earlier.device.firmware
        && target.firmware.as_ref().is_some_and(|it| it.is_relative())
    {
        device.firmware = device.firmware.map(|file| seen_from(folder, file));
    }
    let notes = starter::notes(&session, &watched.history, habits, &redactor);
    let text = starter::write(&earlier, device, &notes)?;
    let schema = folder.join(SCHEMA);
    fs::write(&schema, Document::Profile.schema()).map_err(|error| unwritable(&schema, &error))?;
    replace(file, &text).map_err(|error| unwritable(file, &error))?;

    for sentence in inferred::sentences(habits) {
        print(&format!("{}\n", plain(&redactor.redact(&sentence))))?;
    }
    print(&format!("Wrote {}, and {SCHEMA} for editors.\n", plain(&file.to_string_lossy())))?;
    let named = target
        .file
        .profile
        .as_ref()
        .map(|file| format!(" --profile {}", shell_words::quote(&file.to_string_lossy())));
    match holds_secret {
        true => print(&format!(
            "The command seems to hold a credential, so it is not in there.\nNext: grabli check {}\n",
            plain(&target.spelt(&redactor))
        )),
        false => print(&format!("Next: grabli check{}\n", plain(&named.unwrap_or_default()))),
    }
}

/// A relative path stays right in another checkout.
fn seen_from(folder: &Path, path: PathBuf) -> PathBuf {
    let Ok(folder) = folder.join(".").canonicalize() else { return path };
    let mut ways = folder.ancestors().enumerate();
    let way = ways.find_map(|(ups, above)| {
        let down = path.strip_prefix(above).ok()?;
        Some(std::iter::repeat_n(Component::ParentDir, ups).chain(down.components()).collect())
    });
    way.unwrap_or(path)
}

/// A full disk must not cost the user the profile that was there.
fn replace(file: &Path, text: &str) -> std::io::Result<()> {
    let Ok(file) = file.canonicalize() else { return fs::write(file, text) };
    let mut draft = tempfile::NamedTempFile::new_in(file.parent().unwrap_or(&file))?;
    draft.write_all(text.as_bytes())?;
    draft.as_file().set_permissions(file.metadata()?.permissions())?;
    Ok(draft.persist(file).map(drop)?)
}
