//! An account that two threads can overdraw. The feature `fixed` mends it.
use std::sync::Mutex;

#[cfg(not(feature = "fixed"))]
pub fn withdraw(balance: &Mutex<i32>, amount: i32) {
    // The bug: the lock is let go between the check and the change.
    if *balance.lock().unwrap() >= amount {
        *balance.lock().unwrap() -= amount;
    }
}

#[cfg(feature = "fixed")]
pub fn withdraw(balance: &Mutex<i32>, amount: i32) {
    let mut balance = balance.lock().unwrap();
    if *balance >= amount {
        *balance -= amount;
    }
}

#[test]
fn is_never_overdrawn() {
    let balance = Mutex::new(100);
    std::thread::scope(|scope| {
        scope.spawn(|| withdraw(&balance, 70));
        withdraw(&balance, 70);
    });
    assert_eq!(*balance.lock().unwrap(), 30);
}
