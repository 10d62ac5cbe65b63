import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.Condition;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;
import java.util.stream.IntStream;

/** Bugs of each kind, with their fixes: java Races CASE buggy|fixed */
public class Races {
    static boolean fixed;
    static final Object left = new Object(), right = new Object();
    static final VarHandle OWNER;
    static volatile boolean ready;
    static int data;
    long count;
    volatile int owner;

    static {
        try {
            OWNER = MethodHandles.lookup().findVarHandle(Races.class, "owner", int.class);
        } catch (ReflectiveOperationException error) {
            throw new AssertionError(error);
        }
    }

    interface Step {
        void run() throws Exception;
    }

    static void together(Step... steps) throws InterruptedException {
        List<Thread> threads = new ArrayList<>();
        for (Step step : steps)
            threads.add(new Thread(() -> {
                try {
                    step.run();
                } catch (RuntimeException error) {
                    throw error;
                } catch (Exception error) {
                    throw new IllegalStateException(error);
                }
            }));
        threads.forEach(Thread::start);
        for (Thread thread : threads)
            thread.join();
    }

    static void check(boolean holds) {
        if (!holds)
            throw new AssertionError("it does not hold");
    }

    static Object guard() {
        return fixed ? left : new Object();
    }

    synchronized long get() {
        return count;
    }

    synchronized void set(long value) {
        count = value;
    }

    void field() throws Exception {
        Step add = () -> {
            synchronized (guard()) {
                count++; // field
            }
        };
        together(add, add);
        check(count == 2);
    }

    void element() throws Exception {
        double[] sums = new double[4];
        together(() -> sums[1] += 1, () -> sums[fixed ? 2 : 1] += 1);
        check(sums[1] + sums[2] == 2);
    }

    void methods() throws Exception {
        Step add = () -> {
            synchronized (guard()) {
                set(get() + 1);
            }
        };
        together(add, add);
        check(get() == 2);
    }

    void map() throws Exception {
        Map<String, Integer> counts = new ConcurrentHashMap<>();
        Step add = fixed ? () -> counts.merge("a", 1, Integer::sum)
                         : () -> counts.put("a", counts.getOrDefault("a", 0) + 1); // map
        together(add, add);
        check(counts.get("a") == 2);
    }

    void list() throws Exception {
        List<Integer> plain = new ArrayList<>();
        List<Integer> items = fixed ? Collections.synchronizedList(plain) : plain;
        together(() -> items.add(1), () -> items.add(2)); // list
        check(items.size() == 2);
    }

    void reference() {
        List<Integer> plain = new ArrayList<>();
        List<Integer> items = fixed ? Collections.synchronizedList(plain) : plain;
        IntStream.range(0, 8).parallel().forEach(items::add);
        check(items.size() == 8);
    }

    void table() throws Exception {
        Map<Integer, Integer> items = fixed ? new ConcurrentHashMap<>() : new HashMap<>();
        together(() -> items.put(1, 1), () -> items.put(2, 2));
        check(items.containsKey(1) && items.containsKey(2));
    }

    void iterator() throws Exception {
        List<Integer> items = fixed ? new CopyOnWriteArrayList<>() : new ArrayList<>();
        items.addAll(List.of(1, 2, 3));
        together(() -> {
            for (int item : items)
                data += item;
        }, () -> items.add(4));
    }

    void handle() throws Exception {
        AtomicInteger winners = new AtomicInteger();
        Step claim = () -> {
            if (fixed ? OWNER.compareAndSet(this, 0, 1)
                      : owner == 0 && (int)OWNER.getAndSet(this, 1) >= 0)
                winners.incrementAndGet();
        };
        together(claim, claim);
        check(winners.get() == 1);
    }

    static void nest(Object outer, Object inner) {
        synchronized (outer) {
            synchronized (inner) { // monitors
                data++;
            }
        }
    }

    void monitors() throws Exception {
        together(() -> nest(left, right), () -> nest(fixed ? left : right, fixed ? right : left));
    }

    static void nestLocks(Lock outer, Lock inner) {
        outer.lock();
        inner.lock(); // locks
        inner.unlock();
        outer.unlock();
    }

    void locks() throws Exception {
        Lock a = new ReentrantLock(), b = new ReentrantLock();
        together(() -> nestLocks(a, b), () -> nestLocks(fixed ? a : b, fixed ? b : a));
    }

    void signal() throws Exception {
        Lock lock = new ReentrantLock();
        Condition changed = lock.newCondition();
        together(() -> {
            boolean waits = !ready;
            lock.lock();
            while (fixed ? !ready : waits) {
                changed.await(); // signal
                waits = false;
            }
            lock.unlock();
        }, () -> {
            lock.lock();
            ready = true;
            changed.signalAll();
            lock.unlock();
        });
    }

    void spin() throws Exception {
        together(() -> {
            while (!ready) {
            }
            check(data == 1);
        }, () -> {
            Thread.sleep(200);
            ready = !fixed;
            data = 1;
            ready = true;
        });
    }

    void executor() throws Exception {
        ExecutorService pool = Executors.newFixedThreadPool(2);
        CountDownLatch done = new CountDownLatch(1);
        Future<?> task = pool.submit(() -> {
            done.countDown();
            data = 1;
        });
        done.await();
        if (fixed)
            task.get();
        int seen = data;
        pool.shutdown();
        check(seen == 1);
    }

    void stream() {
        IntStream.range(0, 8).parallel().forEach(i -> {
            synchronized (guard()) {
                count += i;
            }
        });
        check(count == 28);
    }

    void asleep() throws Exception {
        Thread writer = new Thread(() -> data = 1);
        writer.start();
        Thread.sleep(3_600_000);
        if (!fixed)
            new CountDownLatch(1).await();
        writer.join();
    }

    public static void main(String[] args) throws Throwable {
        fixed = args[1].equals("fixed");
        MethodHandles.lookup().unreflect(Races.class.getDeclaredMethod(args[0])).invoke(new Races());
    }
}
