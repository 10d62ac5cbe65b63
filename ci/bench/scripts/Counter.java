/** Two threads count under one lock. */
public class Counter {
    static int count;

    public static void main(String[] arguments) throws InterruptedException {
        Runnable add = () -> {
            for (int i = 0; i < 10; i++) {
                synchronized (Counter.class) {
                    count++;
                }
            }
        };
        Thread[] threads = {new Thread(add), new Thread(add)};
        for (Thread thread : threads) thread.start();
        for (Thread thread : threads) thread.join();
        if (count != 20) System.exit(1);
    }
}
