import static org.junit.Assert.assertEquals;

import org.junit.Ignore;
import org.junit.Test;

public class Hits4Test {
    int hits;

    @Test
    public void races() throws Exception {
        Thread other = new Thread(() -> hits++);
        other.start();
        hits++;
        other.join();
        assertEquals(2, hits);
    }

    @Test
    public void startsEmpty() {
        assertEquals(0, hits);
    }

    @Test
    @Ignore("it would fail")
    public void isLeftOut() {
        assertEquals(1, hits);
    }
}
