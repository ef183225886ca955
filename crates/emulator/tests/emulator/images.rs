//! What is refused before QEMU starts.

use grabli_emulator::Board::{Lm3s6965evb, Mps2An385};
use grabli_emulator::{Firmware, Image, Patch, Place};
use grabli_link::Error;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::bench::reference;
use crate::thumb::{FOR_EVER, binary};

#[track_caller]
fn assert_refused(result: Result<(), Error>, expected: &str) {
    match result {
        Err(Error::BadInput(words)) => assert!(words.contains(expected), "{words}"),
        other => panic!("expected {expected:?}, got {other:?}"),
    }
}

fn check(bytes: &[u8]) -> Result<(), Error> {
    Firmware::new(Image::parse("app", bytes.into())?, Mps2An385).check()
}

fn with(mut bytes: Vec<u8>, offset: usize, patch: &[u8]) -> Vec<u8> {
    bytes[offset..][..patch.len()].copy_from_slice(patch);
    bytes
}

#[test]
fn a_file_that_cannot_boot_is_named_for_what_it_is() {
    let elf = reference("tickless", "").image.bytes().to_vec();
    let raw = binary(&[FOR_EVER], &[], &[]);
    let cases = [
        (vec![], "app is empty"),
        (b"#!/bin/sh\n".into(), "is text"),
        (b":020000040800F2\n".into(), "Intel HEX"),
        (vec![0xe9, 4, 2, 0x20, 0, 0, 8, 0x40], "ESP32"),
        (vec![0xff; 64], "does not start with a Cortex-M vector table"),
        (with(raw, 4, &0x0800_0101_u32.to_le_bytes()), "An STM32 has its flash there"),
        (with(elf.clone(), 18, &[94]), "is built for Xtensa"),
        (with(elf.clone(), 18, &[62]), "goes after `--`"),
        (elf[..1000].into(), "cut short"),
    ];
    for (bytes, expected) in cases {
        assert_refused(check(&bytes), expected);
    }
    assert_refused(Image::load("/").map(drop), "it is not a file");
}

#[test]
fn an_image_for_the_other_board_is_recognised() {
    let firmware = Firmware { board: Lm3s6965evb, ..reference("tickless", "") };
    assert_refused(firmware.check(), "Is it meant for mps2-an385?");
}

#[test]
fn a_patch_that_cannot_work_is_refused() {
    let mut firmware = reference("tickless", "");
    let cases = [
        ("DEVICE_IDS", 1, r#"similar ones are "DEVICE_ID""#),
        ("DEVICE_ID", 65, "has 65 bytes, and there is room for 64"),
    ];
    for (name, length, expected) in cases {
        firmware.patches =
            vec![Patch { place: Place::Symbol(name.into()), bytes: vec![1; length] }];
        assert_refused(firmware.check(), expected);
    }
    firmware.patches.clear();
    let address = firmware.image.symbol("__sbss").unwrap().address;
    firmware.retained = Some(Place::Address { address, size: 1 });
    assert_refused(firmware.check(), "the start-up code would wipe");
    firmware.retained = Some(Place::Address { address: 0x3000_0000, size: 4 });
    assert_refused(firmware.check(), "0x30000000");
}

#[test]
fn sizes_count_what_the_board_holds() {
    let raw = Image::parse("app", binary(&[FOR_EVER], &[], &[0; 4])).unwrap();
    assert_eq!((raw.flash_bytes(), raw.ram_bytes()), (0x304, None));
    let elf = reference("tickless", "").image;
    assert!((10_000..elf.bytes().len() as u32).contains(&elf.flash_bytes()));
    assert!(elf.ram_bytes().unwrap() >= elf.symbol("DEVICE_STORAGE").unwrap().size);
}

#[test]
fn a_damaged_elf_file_is_at_worst_bad_input() {
    let elf = reference("tickless", "").image.bytes().to_vec();
    // The headers are at the two ends.
    let offset = prop_oneof![0..256_usize, elf.len() - 1024..elf.len()];
    let damage = prop::collection::vec((offset, any::<u8>()), 1..12);
    let config =
        Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let outcome = TestRunner::new(config).run(&damage, |damage| {
        let bytes = damage.iter().fold(elf.clone(), |bytes, (at, byte)| with(bytes, *at, &[*byte]));
        prop_assert!(matches!(check(&bytes), Ok(()) | Err(Error::BadInput(_))));
        Ok(())
    });
    outcome.unwrap();
}
