//! Just enough Thumb to write raw images with no cross-compiler. Encodings: ARMv7-M ARM, A7.7.

use grabli_emulator::{Board, Firmware, Image};

pub(crate) const RAM: u32 = 0x2000_0000;
const MAIN: u32 = 0x100;
const HANDLER: u32 = 0x200;
pub(crate) const DATA: u32 = 0x300;

pub(crate) type Code = Vec<u16>;

pub(crate) const FOR_EVER: u16 = 0xe7fe;
pub(crate) const TRAP: u16 = 0xde00;
pub(crate) const INCREMENT_R4: u16 = 0x3401;
pub(crate) const PUSH_8_WORDS: u16 = 0xb4ff;
/// `ldr r1, [r0]` and `str r1, [r0]`
pub(crate) const LOAD: u16 = 0x6801;
pub(crate) const STORE: u16 = 0x6001;
pub(crate) const INCREMENT_R1: u16 = 0x3101;
const SEMIHOSTING: u16 = 0xbeab;

/// `movw`, then `movt`.
pub(crate) fn set(register: u16, value: u32) -> Code {
    let halves = [(0xf240, value as u16), (0xf2c0, (value >> 16) as u16)];
    let encode = |(opcode, half): (u16, u16)| {
        let first = opcode | (half >> 11 & 1) << 10 | half >> 12;
        [first, (half >> 8 & 7) << 12 | register << 8 | half & 0xff]
    };
    halves.map(encode).concat()
}

pub(crate) fn store(address: u32, value: u32) -> Code {
    [set(0, address), set(1, value), vec![STORE]].concat()
}

pub(crate) fn repeat(mut body: Code) -> Code {
    body.push(0xe000 | (body.len() as u16 + 2).wrapping_neg() & 0x7ff);
    body
}

pub(crate) fn semihost(operation: u32, parameter: u32) -> Code {
    [set(0, operation), set(1, parameter), vec![SEMIHOSTING]].concat()
}

pub(crate) fn request_reset() -> Code {
    [store(0xe000_ed0c, 0x05fa_0004), vec![FOR_EVER]].concat()
}

/// On the board's first UART.
pub(crate) fn print(board: Board, text: &str) -> Code {
    let (enable, data) = match board {
        Board::Mps2An385 => (store(0x4000_4008, 1), 0x4000_4000),
        Board::Lm3s6965evb => (store(0x4000_c030, 0x101), 0x4000_c000),
    };
    enable.into_iter().chain(text.bytes().flat_map(|byte| store(data, byte.into()))).collect()
}

/// Every exception goes to `handler`.
pub(crate) fn binary(main: &[u16], handler: &[u16], data: &[u8]) -> Vec<u8> {
    let vectors = [RAM + 0x8000, MAIN + 1].into_iter().chain([HANDLER + 1; 14]);
    let mut bytes: Vec<u8> = vectors.flat_map(u32::to_le_bytes).collect();
    let little_endian = |code: &[u16]| code.iter().flat_map(|half| half.to_le_bytes()).collect();
    for (start, part) in
        [(MAIN, little_endian(main)), (HANDLER, little_endian(handler)), (DATA, data.to_vec())]
    {
        assert!(bytes.len() <= start as usize, "the program is too long");
        bytes.resize(start as usize, 0);
        bytes.extend(part);
    }
    bytes
}

pub(crate) fn firmware(board: Board, binary: Vec<u8>) -> Firmware {
    Firmware::new(Image::parse("app.bin", binary).unwrap(), board)
}

/// With a handler that never returns, as most have.
pub(crate) fn program(board: Board, main: &[Code]) -> Firmware {
    firmware(board, binary(&main.concat(), &[FOR_EVER], &[]))
}
