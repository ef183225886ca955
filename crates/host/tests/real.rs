use grabli_host::*;
use grabli_link::*;
use std::time::*;

#[test]
fn a_program_reaches_the_ports_and_halts_after_its_output() {
    let ports = Ports::bind([127, 0, 0, 1].into(), &[0]).unwrap();
    let script =
        format!("echo hi >/dev/tcp/127.0.0.1/{}; echo bye; exit 3", ports.addresses()[0].port());
    let program =
        Program { argv: ["bash", "-c", &script].map(Into::into).into(), ..Default::default() };
    let boot = Boot {
        clock: Clock::Real,
        at: DeviceTime::START,
        epoch: UNIX_EPOCH,
        instance: 0,
        seed: 0,
        wall_guard: Duration::from_secs(20),
    };
    let mut device = HostDevice::boot(&program, ports, &boot).unwrap();
    let mut events = Vec::new();
    while !matches!(events.last(), Some(Event::Halted(_))) {
        device.run(DeviceTime::NEVER, &mut events).unwrap();
    }
    assert!(
        events.contains(&Event::Received { connection: ConnectionId(0), bytes: b"hi\n".into() })
    );
    assert!(events.contains(&Event::Console { line: "bye".into() }));
    assert_eq!(events.last(), Some(&Event::Halted(Halt::Exited(3))));
}
