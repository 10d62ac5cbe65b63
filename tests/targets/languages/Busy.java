import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.LongAdder;
import java.util.stream.IntStream;

/** Correct programs that lean on the JDK: java Busy executors|streams|collector */
public class Busy {
    static void check(boolean holds) {
        if (!holds)
            throw new AssertionError("a wrong result");
    }

    static void executors() throws Exception {
        ExecutorService pool = Executors.newFixedThreadPool(3);
        ScheduledExecutorService timer = Executors.newSingleThreadScheduledExecutor();
        BlockingQueue<Integer> queue = new ArrayBlockingQueue<>(2);
        Future<Integer> sum = pool.submit(() -> {
            int total = 0;
            for (int i = 0; i < 6; i++)
                total += queue.take();
            return total;
        });
        for (int i = 1; i <= 5; i++) {
            int item = i;
            pool.submit(() -> {
                queue.put(item);
                return null;
            });
        }
        timer.schedule(() -> {
            queue.put(6);
            return null;
        }, 30, TimeUnit.SECONDS);
        check(CompletableFuture.supplyAsync(() -> 20, pool).thenApplyAsync(n -> n + 1, pool).get()
                  .equals(sum.get()));
        pool.shutdown();
        timer.shutdown();
        check(pool.awaitTermination(1, TimeUnit.MINUTES));
    }

    static void streams() {
        Map<Integer, LongAdder> counts = new ConcurrentHashMap<>();
        IntStream.range(0, 60).parallel().forEach(
            i -> counts.computeIfAbsent(i % 3, key -> new LongAdder()).increment());
        check(counts.values().parallelStream().allMatch(count -> count.sum() == 20));
    }

    static final List<byte[]> kept = new ArrayList<>();

    static void churn() {
        for (int i = 0; i < 200; i++) {
            byte[] block = new byte[50_000];
            block[i] = 1;
            synchronized (kept) {
                if (i % 50 == 0)
                    kept.add(block);
            }
            if (i == 100)
                System.gc();
        }
    }

    static void collector() throws Exception {
        Thread other = new Thread(Busy::churn);
        other.start();
        churn();
        other.join();
        check(kept.size() == 8);
    }

    public static void main(String[] args) throws Exception {
        switch (args[0]) {
        case "executors" -> executors();
        case "streams" -> streams();
        default -> collector();
        }
    }
}
