//! Confines a process without root: Landlock for writes and signals, seccomp for the network.

use std::io;
use std::path::Path;

/// Why this system offers no sandbox.
#[derive(Debug, thiserror::Error)]
#[error(
    "candidates cannot be sandboxed here: {0}. The sandbox needs Linux 5.13 or later with Landlock enabled. \
     Pass --no-sandbox to run model-written code with your own rights"
)]
pub struct Unavailable(pub String);

/// Made in the parent, so that the child between `fork` and `exec` has only system calls left to do.
pub struct Sandbox {
    #[cfg(target_os = "linux")]
    ruleset: std::os::fd::OwnedFd,
    #[cfg(target_os = "linux")]
    filter: seccompiler::BpfProgram,
}

#[cfg(target_os = "linux")]
impl Sandbox {
    pub fn new(writable: &[&Path], allow_network: bool) -> Result<Self, Unavailable> {
        let unavailable = |cause: &dyn std::fmt::Display| Unavailable(cause.to_string());
        let ruleset = Self::ruleset(writable).map_err(|cause| unavailable(&cause))?;
        let ruleset = ruleset.ok_or_else(|| unavailable(&"the kernel offers no Landlock"))?;
        Ok(Self { ruleset, filter: Self::filter(allow_network).map_err(|cause| unavailable(&cause))? })
    }

    /// Handles as many of these rights as the kernel knows. Reading is not among them.
    fn ruleset(writable: &[&Path]) -> Result<Option<std::os::fd::OwnedFd>, landlock::RulesetError> {
        use landlock::{ABI, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, Scope, path_beneath_rules};

        let writes = AccessFs::from_write(ABI::V3);
        let ruleset = (Ruleset::default().handle_access(writes)?.scope(Scope::Signal)?.create()?)
            .add_rules(path_beneath_rules(writable, writes & !(AccessFs::MakeBlock | AccessFs::MakeChar)))?
            .add_rules(path_beneath_rules(["/dev/null"], writes))?;
        Ok(ruleset.into())
    }

    fn filter(allow_network: bool) -> Result<seccompiler::BpfProgram, seccompiler::BackendError> {
        use seccompiler::{SeccompAction, SeccompFilter};

        // A process that left the worker's group would outlive it.
        let mut refused = vec![libc::SYS_setsid, libc::SYS_setpgid];
        if !allow_network {
            // io_uring can open sockets too.
            refused.extend([libc::SYS_socket, libc::SYS_io_uring_setup]);
        }
        if cfg!(target_arch = "x86_64") {
            const X32_CALL: i64 = 0x4000_0000;
            refused.extend(refused.clone().into_iter().map(|call| call | X32_CALL));
        }
        let rules = refused.into_iter().map(|call| (call, Vec::new())).collect();
        let refusal = SeccompAction::Errno(libc::EACCES.cast_unsigned());
        SeccompFilter::new(rules, SeccompAction::Allow, refusal, std::env::consts::ARCH.try_into()?)?
            .try_into()
    }

    /// Confines the calling process for good. It allocates nothing, so it is safe after `fork`.
    pub fn enter(&self) -> io::Result<()> {
        use std::os::fd::AsRawFd;

        // This also sets no_new_privs, which Landlock asks for.
        seccompiler::apply_filter(&self.filter).map_err(|_| io::Error::last_os_error())?;
        // SAFETY: the call takes a descriptor, which `self` keeps open, and flags; it touches no memory.
        match unsafe { libc::syscall(libc::SYS_landlock_restrict_self, self.ruleset.as_raw_fd(), 0) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }
}

#[cfg(not(target_os = "linux"))]
impl Sandbox {
    pub fn new(_writable: &[&Path], _allow_network: bool) -> Result<Self, Unavailable> {
        Err(Unavailable(format!("this is {}", std::env::consts::OS)))
    }

    pub fn enter(&self) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
