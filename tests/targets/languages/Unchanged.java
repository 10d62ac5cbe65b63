import java.io.ObjectStreamClass;
import java.io.Serializable;
import java.lang.management.ManagementFactory;
import java.util.Arrays;
import java.util.function.Supplier;

/** Prints what rewriting a class could change, and runs the code that is hardest to rewrite. */
@SuppressWarnings("serial")
public class Unchanged implements Serializable {
    static final Object gate = new Object();
    Unchanged next;
    long[] cells = {1, 2, 3};

    class Inner extends Thread {
        final double weight;

        Inner(boolean heavy) {
            super(new String(heavy ? "heavy" : next == null ? "light" : "linked"));
            weight = heavy ? 2.5 : cells[0];
        }
    }

    synchronized long pick(int key) {
        while (key > 100)
            key -= cells[2];
        switch (key) {
        case 1: return cells[0];
        case 2: return cells[1] += 5;
        case 3: throw new IllegalStateException("three");
        default: break;
        }
        switch (key) {
        case -1000: return next.next.cells[0];
        case 100: return Thread.holdsLock(this) ? 7 : 0;
        default: return cells[key];
        }
    }

    static synchronized int descend(int depth) {
        synchronized (gate) {
            return descend(depth + 1) + 1;
        }
    }

    static void show(Supplier<Object> what) {
        try {
            System.out.println(what.get());
        } catch (RuntimeException error) {
            System.out.println(error + " " + Arrays.toString(error.getStackTrace()));
        } catch (StackOverflowError error) {
            System.out.println(error + " " + error.getStackTrace()[0].getClassName());
        }
    }

    public static void main(String[] args) throws Exception {
        Unchanged it = new Unchanged();
        Inner idle = it.new Inner(false);
        idle.start();
        idle.join();
        for (int key : new int[] {1, 2, 3, -1000, 130, 9})
            show(() -> it.pick(key));
        show(() -> it.next.cells = null);
        show(() -> descend(0));
        show(() -> Thread.holdsLock(it) || Thread.holdsLock(gate) || Thread.holdsLock(Unchanged.class));
        show(() -> idle.getName() + idle.weight + " " + new Thread().getName());
        show(() -> Arrays.stream(Unchanged.class.getDeclaredMethods()).map(String::valueOf).sorted().toList());
        show(() -> ObjectStreamClass.lookup(Unchanged.class).getSerialVersionUID());
        show(() -> ManagementFactory.getRuntimeMXBean().getInputArguments());

        Thread blocked = new Thread(() -> it.pick(1));
        synchronized (it) {
            blocked.start();
            while (blocked.getState() != Thread.State.BLOCKED)
                Thread.onSpinWait();
        }
        blocked.join();
    }
}
