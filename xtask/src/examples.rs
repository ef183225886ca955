//! What the example devices need, made in the target folder with no root and nothing installed.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::e2e;
use crate::shell::{self, Failure, Outcome, command};

const DEVICES: &str = "testbed/devices";
const REQUIREMENTS: &str = "testbed/devices/requirements.txt";
/// `write_http` also needs libcurl, which comes with git.
const COLLECTD_PACKAGES: &str = "collectd-core libyajl2";
const FIRMWARE: [&str; 2] = ["lwip", "mbedtls"];

/// Gives the folder that holds `venv`, `collectd` and `firmware`.
pub(crate) fn prepare() -> Outcome<PathBuf> {
    let tools = shell::target().join("tools");
    let requirements = fs::read_to_string(shell::root().join(REQUIREMENTS)).map_err(failure)?;
    cached(&tools.join("venv"), &requirements, install_python)?;
    cached(&tools.join("collectd"), COLLECTD_PACKAGES, unpack_collectd)?;
    // make knows of changes to the sources, but not to the compiler.
    let image = compiler_image()?;
    cached(&tools.join("firmware"), &image, |_| Ok(()))?;
    make(&image, &tools, "all")?;
    Ok(tools)
}

pub(crate) fn lint(tools: &Path) -> Outcome {
    let linter = |name: &str, arguments: &str| {
        let mut linter = Command::new(tools.join("venv/bin").join(name));
        linter.args(arguments.split_whitespace()).current_dir(shell::root());
        linter.env("RUFF_NO_CACHE", "true").env("MYPY_CACHE_DIR", tools.join("mypy"));
        linter
    };
    for action in ["check", "format --check"] {
        let action = format!("{action} --config {DEVICES}/ruff.toml");
        shell::run(linter("ruff", &action).args(files("*.py")?))?;
    }
    // One at a time, since they share a module name.
    for script in files(&format!("{DEVICES}/*.py"))? {
        shell::run(linter("mypy", "--strict").arg(script))?;
    }
    shell::run(linter("shellcheck", "").args(files(".")?.iter().filter(|it| is_shell_script(it))))?;
    make(&compiler_image()?, tools, "lint")
}

/// Fills `folder` anew, unless it was last filled from the same recipe.
fn cached(folder: &Path, recipe: &str, fill: impl FnOnce(&Path) -> Outcome) -> Outcome {
    let stamp = folder.join(".recipe");
    // A venv does not survive a move.
    let recipe = format!("{}\n{recipe}", folder.display());
    if fs::read_to_string(&stamp).is_ok_and(|known| known == recipe) {
        return Ok(());
    }
    if folder.exists() {
        fs::remove_dir_all(folder).map_err(failure)?;
    }
    fs::create_dir_all(folder).map_err(failure)?;
    fill(folder)?;
    fs::write(stamp, recipe).map_err(failure)
}

fn install_python(venv: &Path) -> Outcome {
    shell::run(command("python3 -m venv").arg(venv))?;
    let mut pip = Command::new(venv.join("bin/pip"));
    pip.args(["install", "--quiet", "--disable-pip-version-check", "--requirement"]);
    shell::run(pip.arg(shell::root().join(REQUIREMENTS)))
}

/// The packages are the host's own release, so that they fit its C library.
fn unpack_collectd(root: &Path) -> Outcome {
    let downloads = root.join("apt");
    fs::create_dir_all(downloads.join("lists/partial")).map_err(failure)?;
    for action in ["update", &format!("download {COLLECTD_PACKAGES}")] {
        let mut apt = command(&format!("apt-get -qq -o APT::Sandbox::User=root {action}"));
        apt.arg("-o").arg(format!("Dir::State::Lists={}/lists", downloads.display()));
        apt.arg("-o").arg(format!("Dir::Cache={}", downloads.display()));
        shell::run(apt.current_dir(&downloads))?;
    }
    for entry in fs::read_dir(&downloads).map_err(failure)? {
        let package = entry.map_err(failure)?.path();
        if package.extension().is_some_and(|extension| extension == "deb") {
            shell::run(command("dpkg --extract").arg(package).arg(root))?;
        }
    }
    fs::remove_dir_all(downloads).map_err(failure)
}

fn compiler_image() -> Outcome<String> {
    let output = e2e::program("image")?.arg("arm-gcc").stderr(Stdio::inherit()).output();
    let tag = output.ok().filter(|it| it.status.success()).map(|it| it.stdout);
    let tag = tag.ok_or_else(|| Failure::new("cannot build the image arm-gcc"))?;
    Ok(String::from_utf8_lossy(&tag).trim().into())
}

fn make(image: &str, tools: &Path, goal: &str) -> Outcome {
    let user = shell::output("id -u").ok_or_else(|| Failure::new("cannot run `id`"))?;
    FIRMWARE.iter().try_for_each(|name| {
        let mut docker = command(&format!("docker run --rm --network none --user {user}"));
        docker.arg("--volume").arg(format!("{}/{DEVICES}:/src:ro", shell::root().display()));
        docker.arg("--volume").arg(format!("{}/firmware:/out", tools.display()));
        let make = format!("{image} make --silent -j2 -C /src/{name} OUT=/out {goal}");
        shell::run(docker.args(make.split_whitespace()).stdout(Stdio::null()))
    })
}

/// What git has or would add.
fn files(pattern: &str) -> Outcome<Vec<PathBuf>> {
    let list = shell::output(&format!("git ls-files -z -co --exclude-standard {pattern}"));
    let list = list.ok_or_else(|| Failure::new("cannot list the files with git"))?;
    let paths = list.split('\0').map(|name| shell::root().join(name));
    Ok(paths.filter(|path| path.is_file()).collect())
}

fn is_shell_script(path: &Path) -> bool {
    let text = fs::read_to_string(path).unwrap_or_default();
    let first_line = text.lines().next().unwrap_or_default();
    path.extension().is_some_and(|extension| extension == "sh")
        || first_line.starts_with("#!") && first_line.ends_with("sh")
}

fn failure(error: std::io::Error) -> Failure {
    Failure::new(format!("cannot prepare the example devices: {error}"))
}
