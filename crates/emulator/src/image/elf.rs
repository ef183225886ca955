use object::LittleEndian as LE;
use object::elf::{self, FileHeader32};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader, Sym};

use super::{Layout, NamedSymbol, OTHER_WAYS, Section, Segment};
use crate::board::Span;

/// Where `e_machine` is, in ELF files of either width.
const MACHINE_OFFSET: usize = 18;
/// Many symbols may share one long name, and each gets a copy.
const NAME_LIMIT: usize = 512;

/// An error continues a sentence that starts with the file's name.
pub(super) fn layout(bytes: &[u8]) -> Result<Layout, String> {
    if let Some(&[low, high]) = bytes.get(MACHINE_OFFSET..MACHINE_OFFSET + 2) {
        check_machine(u16::from_le_bytes([low, high]))?;
    }
    let damaged = |error| format!("is a damaged ELF file: {error}");
    let header = FileHeader32::<LE>::parse(bytes).map_err(damaged)?;
    let programs = header.program_headers(LE, bytes).map_err(damaged)?;
    if header.e_type(LE) == elf::ET_REL {
        return Err("is an object file that has not been linked".into());
    }
    if programs.iter().any(|program| program.p_type(LE) == elf::PT_INTERP) {
        return Err("is a program for Linux on Arm, not firmware for a Cortex-M".into());
    }

    let mut layout = Layout::default();
    for program in programs {
        let length = program.p_filesz(LE);
        if program.p_type(LE) == elf::PT_LOAD && length > 0 {
            program.data(LE, bytes).map_err(|()| "is an ELF file that has been cut short")?;
            let offset = program.p_offset(LE) as usize;
            layout.segments.push(Segment {
                stored: Span { start: program.p_paddr(LE), length },
                used: Span { start: program.p_vaddr(LE), length },
                in_file: offset..offset + length as usize,
            });
        }
    }
    if layout.segments.is_empty() {
        return Err("is an ELF file with nothing to load".into());
    }
    add_names(header, bytes, &mut layout).map_err(damaged)?;
    Ok(layout)
}

fn check_machine(machine: u16) -> Result<(), String> {
    const AS_PROGRAM: &str = "A program for this computer goes after `--`";
    let (processor, advice) = match machine {
        elf::EM_ARM => return Ok(()),
        elf::EM_X86_64 | elf::EM_386 => ("x86".into(), AS_PROGRAM),
        elf::EM_AARCH64 => ("64-bit Arm".into(), AS_PROGRAM),
        elf::EM_XTENSA => ("Xtensa, as in an ESP32 or ESP8266".into(), OTHER_WAYS),
        elf::EM_RISCV => ("RISC-V, as in an ESP32-C3".into(), OTHER_WAYS),
        elf::EM_AVR => ("AVR".into(), OTHER_WAYS),
        other => (format!("the processor with ELF number {other}"), OTHER_WAYS),
    };
    Err(format!("is built for {processor}, and the emulated boards have a Cortex-M3. {advice}"))
}

fn add_names(header: &FileHeader32<LE>, bytes: &[u8], layout: &mut Layout) -> object::Result<()> {
    let sections = header.sections(LE, bytes)?;
    for section in sections.iter() {
        let span = Span { start: section.sh_addr(LE), length: section.sh_size(LE) };
        if section.sh_flags(LE) & elf::SHF_ALLOC != 0 && span.length > 0 {
            layout.sections.push(Section {
                name: readable(sections.section_name(LE, section)?),
                span,
                is_writable: section.sh_flags(LE) & elf::SHF_WRITE != 0,
            });
        }
    }
    let symbols = sections.symbols(LE, bytes, elf::SHT_SYMTAB)?;
    for symbol in symbols.iter() {
        let name = symbols.symbol_name(LE, symbol)?;
        // `$t` and `$d` mark where code and data begin.
        let is_named = !name.is_empty() && !name.starts_with(b"$");
        if is_named && symbol.st_type() <= elf::STT_FUNC && !symbol.is_undefined(LE) {
            let is_function = symbol.st_type() == elf::STT_FUNC;
            // The lowest bit of a function's address says that it is Thumb code.
            let start = symbol.st_value(LE) & !u32::from(is_function);
            let span = Span { start, length: symbol.st_size(LE) };
            layout.symbols.push(NamedSymbol { name: readable(name), span, is_function });
        }
    }
    Ok(())
}

fn readable(name: &[u8]) -> String {
    let name = String::from_utf8_lossy(&name[..name.len().min(NAME_LIMIT)]);
    format!("{:#}", rustc_demangle::demangle(&name)).replace(char::is_control, "?")
}
