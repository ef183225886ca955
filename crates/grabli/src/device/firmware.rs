use std::path::Path;

use grabli_emulator::{Board, Emulator, Firmware, Image, Patch, Place};
use grabli_lab::Emulators;
use grabli_link::Boot;
use grabli_scenario::Profile;
use grabli_scenario::profile::{self, Memory};

use super::variables::{DEVICE_ID, DEVICE_NAME, ENTROPY, mentions};
use super::{Unit, Variables};
use crate::Error;

pub(super) struct Spec {
    pub firmware: Firmware,
    /// Each with the size of its place.
    memory: Vec<(Memory, usize)>,
    /// The longest name that fits every place that it goes to.
    pub room_for_name: usize,
}

impl Spec {
    pub(super) fn new(profile: &Profile, file: &Path) -> Result<Self, Error> {
        let device = &profile.device;
        let board = device
            .board
            .as_deref()
            .map_or(Ok(Board::default()), |name| name.trim().to_lowercase().parse())?;
        let mut firmware = Firmware::new(Image::load(profile.path(file))?, board);
        firmware.qemu_args = device.qemu_args.clone().map(|words| words.0).unwrap_or_default();
        firmware.semihosting = device.semihosting.unwrap_or(true);
        firmware.retained = device.retained.as_ref().map(place);
        firmware.check()?;

        let mut memory = Vec::new();
        for entry in &device.memory {
            Variables::check(entry.template(), &profile.source)?;
            let words = ["memory", entry.symbol.as_deref().unwrap_or("address")];
            let size = place(&entry.place())
                .size(&firmware.image)
                .map_err(|error| profile.source.error_at(&words, error.to_string()))?;
            memory.push((entry.clone(), size as usize));
        }
        let named = memory.iter().filter(|(entry, _)| mentions(entry.template(), DEVICE_NAME));
        // What else is in the template, and the NUL at its end.
        let room = named.map(|(entry, size)| {
            (size + DEVICE_NAME.len() + "${}".len()).saturating_sub(entry.template().len() + 1)
        });
        Ok(Self { firmware, room_for_name: room.min().unwrap_or(usize::MAX), memory })
    }

    pub(super) fn units_differ(&self) -> bool {
        self.memory.iter().any(|(entry, _)| {
            [DEVICE_ID, ENTROPY].iter().any(|name| mentions(entry.template(), name))
        })
    }

    pub(super) fn boot(
        &self,
        variables: &Variables,
        unit: &Unit,
        sandbox: &Emulators,
        boot: &Boot,
    ) -> Result<Emulator, Error> {
        let mut firmware = self.firmware.clone();
        for (entry, size) in &self.memory {
            firmware.patches.push(Patch {
                place: place(&entry.place()),
                bytes: encode(entry, *size, variables)?,
            });
        }
        let retained = firmware.retained.clone().zip(unit.retained.clone());
        firmware.patches.extend(retained.map(|(place, bytes)| Patch { place, bytes }));
        Ok(Emulator::boot(sandbox, &firmware, boot)?)
    }
}

fn place(place: &profile::Place) -> Place {
    let by_address =
        || Place::Address { address: place.address.unwrap_or(0), size: place.size.unwrap_or(0) };
    place.symbol.clone().map_or_else(by_address, Place::Symbol)
}

fn encode(entry: &Memory, size: usize, variables: &Variables) -> Result<Vec<u8>, Error> {
    let text = variables.fill(entry.template());
    let refuse = |kind| {
        Error::input(format!("`{text}` does not fit `device.memory` as {kind} of {size} bytes"))
    };
    if entry.template() == format!("${{{ENTROPY}}}") {
        let entropy = if entry.text.is_some() {
            text.clone().into_bytes()
        } else {
            hex::decode(&text).unwrap_or_default()
        };
        return Ok(entropy.into_iter().take(size).collect());
    }
    if entry.int.is_some() {
        let number = text
            .strip_prefix("0x")
            .map_or_else(|| text.parse(), |digits| i128::from_str_radix(digits, 16));
        let fits =
            |number: &i128| size <= 8 && (-(1 << (8 * size)) / 2..1 << (8 * size)).contains(number);
        return Ok(number.ok().filter(fits).ok_or_else(|| refuse("an integer"))?.to_le_bytes()
            [..size]
            .into());
    }
    match (entry.float.is_some(), text.parse::<f64>(), size) {
        (false, ..) => Ok(text.into_bytes()),
        (true, Ok(number), 4) => Ok((number as f32).to_le_bytes().into()),
        (true, Ok(number), 8) => Ok(number.to_le_bytes().into()),
        _ => Err(refuse("a float")),
    }
}
