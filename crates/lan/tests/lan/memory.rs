use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use crate::client::Client;

thread_local! {
    static HELD: Cell<isize> = const { Cell::new(0) };
}

/// Counts by thread, so that other tests do not show.
struct Counting;

// SAFETY: every call goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        HELD.set(HELD.get() + layout.size() as isize);
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        HELD.set(HELD.get() - layout.size() as isize);
        // SAFETY: the caller keeps the same contract.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn memory_is_flat_over_100_000_connections() {
    let mut client = Client::new();
    let mut held_after = |connections| {
        (1024..=u16::MAX).cycle().take(connections).for_each(|port| client.exchange(port));
        HELD.get()
    };
    assert_eq!(held_after(10), held_after(100_000));
}
