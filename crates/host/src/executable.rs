//! Whether the shim can be loaded into an executable, and would see its clock calls.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use object::elf::{self, FileHeader64};
use object::read::elf::{FileHeader, ProgramHeader};
use object::{Endianness, FileKind, ReadCache};

const NATIVE_MACHINE: u16 =
    if cfg!(target_arch = "aarch64") { elf::EM_AARCH64 } else { elf::EM_X86_64 };

/// What is wrong with the executable at `path`, as a predicate: "is statically linked".
pub(crate) fn obstacle(path: &Path) -> Option<&'static str> {
    let file = File::open(path).ok()?;
    if changes_identity(&file) {
        return Some("is setuid or setgid");
    }
    let data = &ReadCache::new(file);
    if FileKind::parse(data).ok()? == FileKind::Elf32 {
        return Some("is a 32-bit program");
    }
    let header = FileHeader64::<Endianness>::parse(data).ok()?;
    let endian = header.endian().ok()?;
    if header.e_machine(endian) != NATIVE_MACHINE {
        return Some("is built for another processor");
    }
    let has_section = |name: &[u8]| {
        header.sections(endian, data).is_ok_and(|all| all.section_by_name(endian, name).is_some())
    };
    if has_section(b".go.buildinfo") || has_section(b".note.go.buildid") {
        return Some("is written in Go, which bypasses the C library");
    }
    let segments = header.program_headers(endian, data).ok()?;
    match segments.iter().find_map(|segment| segment.interpreter(endian, data).ok()?) {
        None => Some("is statically linked"),
        Some(loader) if String::from_utf8_lossy(loader).contains("ld-musl") => {
            Some("is linked against musl")
        }
        Some(_) => None,
    }
}

/// The loader ignores preloaded libraries when a program takes another identity.
fn changes_identity(file: &File) -> bool {
    file.metadata().is_ok_and(|it| {
        (it.mode() & libc::S_ISUID != 0 && it.uid() != rustix::process::getuid().as_raw())
            || (it.mode() & libc::S_ISGID != 0 && it.gid() != rustix::process::getgid().as_raw())
    })
}
