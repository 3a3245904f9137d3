package shop;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.nio.file.Files;
import java.nio.file.Paths;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Disabled;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class StockTest {
    @BeforeAll
    static void opens() throws Exception {
        assertEquals(77, new Stock(77).take(0));
    }

    @AfterAll
    static void closes() throws Exception {
        assertEquals(0, new Stock(88).take(88));
    }

    @Test
    void refusesTooMuch() {
        assertThrows(IllegalStateException.class, () -> new Stock(1).take(2));
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 2, 3})
    void takes(int amount) throws Exception {
        assertEquals(3 - amount, new Stock(3).take(amount));
    }

    @Test
    void takesIfAble() throws Exception {
        assumeTrue(new Stock(50).take(1) == 49);
    }

    @Test
    void findsItsSurroundings() throws Exception {
        new Stock(1).take(1);
        assertEquals("from the arg line", System.getProperty("shop.motto"));
        assertNotNull(ClassLoader.getSystemResource("shop/StockTest.class"));
        assertEquals(true, Files.exists(Paths.get("pom.xml")) && Stock.class.desiredAssertionStatus());
    }

    @Disabled
    @Test
    void isSwitchedOff() throws Exception {
        new Stock(2).take(1);
    }

    @Nested
    class WhenEmpty {
        @Test
        void refusesOne() {
            assertThrows(IllegalStateException.class, () -> new Stock(0).take(1));
        }
    }
}
