use grabli_device::{Device, Event, Instant, Saved};

use crate::bench::{Bench, config};
use crate::mqtt::accept;

fn rebooted(bench: &Bench<'_>, options: &str) -> Bench<'static> {
    let saved = Saved::from_bytes(&bench.saved.to_bytes()).unwrap();
    Bench::resume(config(options, "d7", "boiler"), saved)
}

#[test]
fn numbers_go_on_after_a_power_cut_unless_they_are_forgotten() {
    for (options, key) in [("", "d7-3\r\n"), ("defect=forgets-sequence", "d7-1\r\n")] {
        let mut bench = Bench::new(options);
        let first = bench.answer(201);
        bench.next();
        let mut bench = rebooted(&bench, options);
        let request = bench.next();
        assert!(request.contains(key), "{request}");
        assert_ne!(request.lines().last(), first.lines().last(), "it is another reading");
        assert_eq!(bench.saved.boots(), 2);
    }
}

#[test]
fn a_number_is_saved_before_it_is_shown() {
    let mut device = Device::<8>::new(config("", "d7", ""), Instant::ZERO);
    let Some(Event::Save(saved)) = device.poll(Instant::ZERO) else { panic!("nothing saved") };
    assert!(Bench::resume(config("", "d7", ""), saved).next().contains("d7-2\r\n"));
}

#[test]
fn packet_ids_do_not_start_again() {
    let first_id = |bench: &mut Bench<'_>| {
        accept(bench);
        bench.next_bytes()[23..25].to_vec()
    };
    let mut bench = Bench::new("transport=mqtt");
    let before = first_id(&mut bench);
    assert_ne!(first_id(&mut rebooted(&bench, "transport=mqtt")), before);
}

#[test]
fn blank_or_damaged_storage_is_not_believed() {
    let mut bench = Bench::new("");
    bench.next();
    for bit in 0..8 * Saved::SIZE {
        let mut bytes = bench.saved.to_bytes();
        bytes[bit / 8] ^= 1 << (bit % 8);
        assert_eq!(Saved::from_bytes(&bytes), None);
    }
    for bytes in [&[0; Saved::SIZE][..], &[0xff; Saved::SIZE], &[]] {
        assert_eq!(Saved::from_bytes(bytes), None);
    }
}
