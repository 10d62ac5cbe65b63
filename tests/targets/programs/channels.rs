//! Threads, both kinds of channel, a barrier and locks.

use std::sync::{mpsc, Arc, Barrier, Mutex, RwLock};
use std::thread;

fn main() {
    let (send_job, jobs) = mpsc::sync_channel::<u32>(2);
    let (send_result, results) = mpsc::channel();
    let shared = Arc::new((Mutex::new(jobs), RwLock::new(0), Barrier::new(3)));
    let workers: Vec<_> = (0..3)
        .map(|_| {
            let (shared, send_result) = (shared.clone(), send_result.clone());
            thread::spawn(move || {
                let (jobs, count, barrier) = &*shared;
                barrier.wait();
                loop {
                    let job = jobs.lock().unwrap().recv();
                    match job {
                        Ok(number) => send_result.send(number).unwrap(),
                        Err(_) => break,
                    }
                    *count.write().unwrap() += 1;
                }
            })
        })
        .collect();
    (0..100).for_each(|number| send_job.send(number).unwrap());
    drop((send_job, send_result));
    let sum: u32 = results.iter().sum();
    workers.into_iter().for_each(|worker| worker.join().unwrap());
    println!("{} {}", sum, shared.1.read().unwrap());
}
