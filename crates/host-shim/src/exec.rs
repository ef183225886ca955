//! Keeps the shim in a child whose environment was cleared, or given another `LD_PRELOAD`.

use core::ffi::CStr;
use core::ptr;

use crate::attach::own_path;
use crate::c::{Opaque, c_char, c_int};

type Environment = *const *const c_char;

const PREFIX: &[u8] = b"LD_PRELOAD=";
/// The new environment is built on the stack, since a `vfork` child must not allocate. A larger one
/// is left as it is, and the testbed notices a child that waits without the shim.
const VARIABLE_LIMIT: usize = 512;
const SETTING_LIMIT: usize = 1024;

unsafe extern "C" {
    static environ: Environment;
}

unsafe fn with_shim(environment: Environment, call: impl FnOnce(Environment) -> c_int) -> c_int {
    let variables = || {
        let indices = (0..)
            .take_while(|&index| !environment.is_null() && !(*environment.add(index)).is_null());
        indices.map(|index| CStr::from_ptr(*environment.add(index)))
    };
    let shim = own_path().to_bytes();
    let preloaded =
        variables().filter_map(|it| it.to_bytes().strip_prefix(PREFIX)).last().unwrap_or(b"");
    let wanted = [PREFIX, shim, b":", preloaded];
    if preloaded.split(|byte| b": ".contains(byte)).any(|library| library == shim)
        || variables().count() + 2 > VARIABLE_LIMIT
        || wanted.iter().map(|part| part.len()).sum::<usize>() >= SETTING_LIMIT
    {
        return call(environment);
    }
    let mut setting = [0; SETTING_LIMIT];
    setting.iter_mut().zip(wanted.into_iter().flatten()).for_each(|(slot, &byte)| *slot = byte);
    let others = variables().filter(|it| !it.to_bytes().starts_with(PREFIX)).map(CStr::as_ptr);
    let mut mended = [ptr::null(); VARIABLE_LIMIT];
    mended
        .iter_mut()
        .zip(others.chain([setting.as_ptr().cast()]))
        .for_each(|(slot, it)| *slot = it);
    call(mended.as_ptr())
}

macro_rules! launchers {
    ($($name:ident($($argument:ident: $type:ty),*);)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type,)* environment: Environment) -> c_int {
            with_shim(environment, |environment| next!($name($($argument,)* environment)))
        }
    )*};
}

launchers! {
    execve(path: Opaque, argv: Opaque);
    execvpe(name: Opaque, argv: Opaque);
    fexecve(fd: c_int, argv: Opaque);
    posix_spawn(pid: Opaque, path: Opaque, actions: Opaque, attributes: Opaque, argv: Opaque);
    posix_spawnp(pid: Opaque, name: Opaque, actions: Opaque, attributes: Opaque, argv: Opaque);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn execv(path: Opaque, argv: Opaque) -> c_int {
    execve(path, argv, environ)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn execvp(name: Opaque, argv: Opaque) -> c_int {
    execvpe(name, argv, environ)
}
